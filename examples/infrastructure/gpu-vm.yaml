# One GPU machine to work on, and up to four more while runs queue for them:
#   muster apply gpu-vm.yaml && muster exec pool/dev
kind: pool
name: dev
where: gce/us-central1/us-central1-a
gpus: L4:1
nodes: 1
---
kind: pool
name: spot-gpus                         # muster run job.yaml --where pool/spot-gpus
where: gce/us-central1/us-central1-a
gpus: L4:1
nodes: 0..4
spot: true
managed_group: true
