# A cluster on Google Cloud. Fill in `project_id`. Then, with google-api-python-client installed and
# your credentials set up, from the top of the checkout: ray up deploy/gcp.yaml
cluster_name: dynvcg

provider: # Ray adds no firewall rule; see docs/reference/clusters.md for those that it needs
  type: gcp
  project_id: my-project
  region: us-west1
  availability_zone: us-west1-a
  cache_stopped_nodes: false # stopped nodes would go on costing for their disks
auth:
  ssh_user: ubuntu

max_workers: 8
idle_timeout_minutes: 5

head_node_type: head
available_node_types: # one CPU family, since equal bytes need equal CPUs
  head:
    resources: { CPU: 4 }
    node_config:
      machineType: n2-standard-4
      minCpuPlatform: Intel Ice Lake
      disks: &disk
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 50
            sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
  worker:
    min_workers: 0
    max_workers: 8
    resources: { CPU: 8, memory: 22_000_000_000 } # the share of 32 GB that is not object store
    node_config:
      machineType: n2-standard-8
      minCpuPlatform: Intel Ice Lake
      disks: *disk
      scheduling: # runs recover when a worker is taken away
        provisioningModel: SPOT
        instanceTerminationAction: DELETE # a stopped worker would go on costing for its disk
        automaticRestart: false
        onHostMaintenance: TERMINATE

auth_mode: token

file_mounts:
  ~/.dynvcg/source/sim: sim
  ~/.dynvcg/source/actors: actors
  ~/.dynvcg/source/pyproject.toml: pyproject.toml
  ~/.dynvcg/source/README.md: README.md
  ~/.dynvcg/source/LICENSE: LICENSE
  ~/.dynvcg/setup.sh: deploy/setup.sh
cluster_synced_files:
  - ~/.dynvcg/versions.txt

initialization_commands: []
setup_commands: []
head_setup_commands: # append the packages that your strategies import
  - bash ~/.dynvcg/setup.sh head google-api-python-client cryptography
worker_setup_commands:
  - bash ~/.dynvcg/setup.sh worker

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -Sn hard; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -Sn hard; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
