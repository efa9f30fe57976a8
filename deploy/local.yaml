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

min_workers: 0 # the autoscaler starts Ray on more of `worker_ips` when there is work for them
idle_timeout_minutes: 5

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
  # Ray's newer autoscaler takes a local head for dead, and then starts no worker.
  - >-
    ulimit -Sn hard; RAY_enable_autoscaler_v2=0 ray start --head --port=6379
    --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -Sn hard; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
