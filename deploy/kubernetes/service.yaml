apiVersion: apps/v1
kind: Deployment
metadata: { name: loanscore }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: loanscore }
  template:
    metadata:
      labels: { app.kubernetes.io/name: loanscore }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      terminationGracePeriodSeconds: 135
      containers:
        - name: loanscore
          image: loanscore
          args: [serve]
          ports: [{ name: http, containerPort: 8000 }]
          env:
            - { name: LOANSCORE_MIGRATE, value: "false" }
            # Without it, the log would be SQLite on a volume that goes with the pod.
            - name: LOANSCORE_DATABASE_URL
              valueFrom: { secretKeyRef: { name: loanscore, key: LOANSCORE_DATABASE_URL } }
          envFrom: [{ secretRef: { name: loanscore } }]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 3Gi } # One worker's bound: see docs/limits.md.
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          lifecycle:
            # The port closes at SIGTERM, so the Service must have stopped sending to it by then.
            preStop: { exec: { command: [sleep, "5"] } }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: state, mountPath: /var/lib/loanscore }
      volumes:
        - { name: models, persistentVolumeClaim: { claimName: loanscore-models } }
        - { name: state, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: loanscore }
spec:
  selector: { app.kubernetes.io/name: loanscore }
  ports: [{ name: http, port: 8000, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: loanscore }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: loanscore }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: loanscore-models }
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
