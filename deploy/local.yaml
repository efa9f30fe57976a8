# A cluster of your own Linux machines. Fill in `provider` and `auth`, then, from the top of the
# checkout: ray up deploy/local.yaml
cluster_name: dynvcg

provider:
  type: local
  head_ip: 192.0.2.10 # addresses on a private network, where the machines reach each other
  worker_ips: [192.0.2.11, 192.0.2.12]
auth: # the same on every machine; the head gets a copy of the key, to start the workers
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/dynvcg

max_workers: 100
idle_timeout_minutes: 5

# Ray knows a local cluster's one node type by this name. Spelling it out, with a CPU, is what lets
# the autoscaler start workers on demand. Each machine still offers all the CPUs that it has.
head_node_type: local.cluster.node
available_node_types:
  local.cluster.node:
    min_workers: 0
    max_workers: 2 # as many as `worker_ips`
    resources: { CPU: 1 }
    node_config: {}

docker: {}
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
  - bash ~/.dynvcg/setup.sh head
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
