# A cluster on AWS. Fill in `ImageId`. Then, with boto3 installed and your credentials set up, from
# the top of the checkout: ray up deploy/aws.yaml
cluster_name: dynvcg

provider: # Ray makes a security group that lets in ssh and the cluster's own nodes, and no more
  type: aws
  region: us-west-2
  availability_zone: us-west-2a,us-west-2b
  cache_stopped_nodes: false # stopped nodes would go on costing for their disks
auth:
  ssh_user: ubuntu

max_workers: 8
idle_timeout_minutes: 5

head_node_type: head
available_node_types: # one CPU family, since equal bytes need equal CPUs
  head:
    resources: {}
    node_config:
      InstanceType: m7i.xlarge
      # Ubuntu 24.04 in your region, as Ray's default image is too old. To look it up:
      # aws ssm get-parameter --region us-west-2 --query Parameter.Value --name \
      #   /aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      ImageId: &image ami-FILL-IN
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 50, VolumeType: gp3 }
  worker:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: { MarketType: spot } # runs recover when a worker is taken away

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
  - bash ~/.dynvcg/setup.sh head boto3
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
