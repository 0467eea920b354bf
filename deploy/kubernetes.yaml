# Daemons with a GPU each, behind one Service. They need two Secrets; see docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fusewire
spec:
  replicas: 2
  strategy:
    # A spare GPU for a new pod may not exist until an old one has gone.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: fusewire}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fusewire}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # SIGTERM finishes the work in flight, and by default a request may take 10 minutes.
      terminationGracePeriodSeconds: 660
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fusewired
          image: fusewire:0.1.0
          args:
            - --device=cuda:0
            - --listen=tls://0.0.0.0:7070
            - --metrics=0.0.0.0:9470
            - --accounts=/etc/fusewire/accounts/accounts
            - --tls-cert=/etc/fusewire/tls/tls.crt
            - --tls-key=/etc/fusewire/tls/tls.key
            # The defaults follow the node's size, not the pod's.
            - --loops=3
            - --max-host-memory=4G
            - --max-shared-memory=1G
          ports:
            - {name: rpc, containerPort: 7070}
            - {name: metrics, containerPort: 9470}
          resources:
            # No limit on processors: the loops poll, and throttling would stall every client.
            requests: {cpu: 4, memory: 12Gi}
            limits: {memory: 12Gi, nvidia.com/gpu: 1}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 3
          lifecycle:
            # SIGTERM closes the port, so first let the Service stop sending clients here.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: accounts, mountPath: /etc/fusewire/accounts, readOnly: true}
            - {name: tls, mountPath: /etc/fusewire/tls, readOnly: true}
            - {name: cache, mountPath: /var/cache/fusewire}
            - {name: socket, mountPath: /run/fusewire}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: accounts
          secret: {secretName: fusewire-accounts, defaultMode: 0440}
        - name: tls
          secret: {secretName: fusewire-tls, defaultMode: 0440}
        - {name: cache, emptyDir: {}}
        - {name: socket, emptyDir: {}}
        - {name: temporary, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: fusewire
spec:
  selector: {app.kubernetes.io/name: fusewire}
  ports:
    - {name: rpc, port: 7070, targetPort: rpc}
