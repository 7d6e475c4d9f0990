# The uploader runs as a sidecar, so only it holds the token. Neither container needs a privilege. Both
# images must contain stackbeat, and both must run as the same user. This has not been run on a cluster.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  securityContext: { runAsUser: 1000, fsGroup: 1000 }
  volumes:
    - { name: spool, emptyDir: { sizeLimit: 80Mi } }
    - { name: token, secret: { secretName: pyroscope } }
  initContainers:
    - name: upload
      image: registry.example.com/shop
      restartPolicy: Always  # a sidecar: it stops after the service, and sends the last window
      command: [stackbeat, upload, /spool/shop, --watch,
                --url, "https://profiles.example.com", --service, shop]
      env:
        - { name: STACKBEAT_PUSH_TOKEN_FILE, value: /token/token }
      volumeMounts:
        - { name: spool, mountPath: /spool }
        - { name: token, mountPath: /token, readOnly: true }
  containers:
    - name: shop
      image: registry.example.com/shop
      command: [stackbeat, record, --quiet, --spool, /spool/shop, --spool-cap, 64M,
                --, /usr/bin/shop]
      volumeMounts:
        - { name: spool, mountPath: /spool }
