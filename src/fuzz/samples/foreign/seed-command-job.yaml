$schema: https://azuremlschemas.azureedge.net/latest/commandJob.schema.json
display_name: Tune Llama
code: .
command: python train.py --lr ${{inputs.rate}} --data ${{ inputs.corpus }} --to ${{outputs.model}}
inputs:
  rate: 2e-5
  corpus: {type: uri_file, path: "wasbs://sets@ourdata.blob.core.windows.net/a/b.csv"}
outputs:
  model:
environment: {image: example/trainer:1}
distribution: {type: pytorch, process_count_per_instance: 8}
resources: {instance_count: 4, instance_type: Standard_ND96amsr_A100_v4}
limits: {timeout: 3600}
