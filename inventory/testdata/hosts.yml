defaults: {user: root}
hosts:
  pve1: {address: 192.0.2.11, password_env: PVE1_PASSWORD, groups: [pve]}
  pve2: {address: 192.0.2.12, identity_file: ~/.ssh/pve2, groups: [pve]}
  pve3: {address: 192.0.2.13, password_file: secrets/pve3, groups: [pve]}
  db: {jump: pve1}
