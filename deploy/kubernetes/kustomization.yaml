# A base. Your overlay names the image, and makes the Secret `loanscore` with
# LOANSCORE_DATABASE_URL and LOANSCORE_API_KEYS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, migration.yaml]
labels:
  - pairs: { app.kubernetes.io/part-of: loanscore }
    includeTemplates: true
