type: fleet
name: trainers
nodes: 0..8
backends: [gcp]
regions: [us-central1]
idle_duration: 30m
placement: cluster
resources: {gpu: "L4:1", disk: 200GB}
