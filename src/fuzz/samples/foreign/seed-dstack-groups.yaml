type: task
python: 3.12
groups:
  - {nodes: 1, commands: [uv pip install ray, ray start --head], ports: [8265], resources: {gpu: L4}}
  - nodes: 2
    commands: ["conda run ray start --address ${{ groups[0].nodes[0].IP_ADDRESS }}"]
    resources: {gpu: L4}
