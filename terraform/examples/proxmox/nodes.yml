defaults: {user: root}
hosts:
  pve1: {address: 192.0.2.11, password_env: PVE1_PASSWORD}
  pve2: {address: 192.0.2.12, password_env: PVE2_PASSWORD}
  pve3: {address: 192.0.2.13, identity_file: ~/.ssh/pve3}
