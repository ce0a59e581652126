# New replicas are not ready until this has run, and the old ones serve meanwhile. It removes
# itself, so that the next release can be applied under the same name.
apiVersion: batch/v1
kind: Job
metadata: { name: loanscore-migrate }
spec:
  # A pod that cannot start, as with a mistyped image, never fails by itself.
  activeDeadlineSeconds: 900
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: loanscore
          args: [log, migrate]
          env:
            - name: LOANSCORE_DATABASE_URL
              valueFrom: { secretKeyRef: { name: loanscore, key: LOANSCORE_DATABASE_URL } }
          envFrom: [{ secretRef: { name: loanscore } }]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: state, mountPath: /var/lib/loanscore }
      volumes:
        - { name: state, emptyDir: {} }
