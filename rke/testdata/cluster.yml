nodes:
  - {address: 192.0.2.1, hostname_override: master, user: rke, role: [etcd, controlplane]}
  - {address: 192.0.2.2, user: rke, role: [worker]}
services:
  etcd:
    backup_config:
      s3backupconfig: {access_key: key, secret_key: secret, bucket_name: etcd, endpoint: s3.example}
ssh_agent_auth: yes
