# UNTESTED: the project's tests have no Kubernetes. It is written for 1.29 or later.
#
# One rowferry job in four shares, as three Jobs that run one after another: see docs/guide/spark.md.
# The ConfigMap `profiles` holds job.toml, and the Secret `profiles` its variables.
---
# For the plan, the report, and a reject_file under /shared.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: profiles
  labels: { step: plan }
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 1Gi }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: profiles-plan
  labels: { app: profiles, step: plan }
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: rowferry
          image: rowferry
          args: [plan, /job/job.toml, --out, /shared/plan.json]
          envFrom:
            - secretRef: { name: profiles }
          resources:
            # Room for settings.memory, which is 512MiB by default, and for the program.
            requests: { cpu: "1", memory: 1Gi }
          volumeMounts:
            - { name: job, mountPath: /job, readOnly: true }
            - { name: run, mountPath: /shared }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: job, configMap: { name: profiles } }
        - { name: run, persistentVolumeClaim: { claimName: profiles } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: profiles-shares
  labels: { app: profiles, step: shares }
spec:
  completionMode: Indexed
  completions: 4 # The N of --worker below.
  parallelism: 4
  backoffLimitPerIndex: 3
  template:
    spec:
      restartPolicy: Never
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: rowferry
          image: rowferry
          args: [run, /job/job.toml, --plan, /shared/plan.json, --worker, "$(SHARE)/4"]
          env:
            - name: SHARE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          envFrom:
            - secretRef: { name: profiles }
          resources:
            # Room for settings.memory, which is 512MiB by default, and for the program.
            requests: { cpu: "2", memory: 1Gi }
          volumeMounts:
            - { name: job, mountPath: /job, readOnly: true }
            - { name: run, mountPath: /shared }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: job, configMap: { name: profiles } }
        - { name: run, persistentVolumeClaim: { claimName: profiles } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: profiles-finish
  labels: { app: profiles, step: finish }
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: rowferry
          image: rowferry
          args: [finish, /job/job.toml, --plan, /shared/plan.json, --report, /shared/report.json]
          envFrom:
            - secretRef: { name: profiles }
          resources:
            # Room for settings.memory, which is 512MiB by default, and for the program.
            requests: { cpu: "1", memory: 1Gi }
          volumeMounts:
            - { name: job, mountPath: /job, readOnly: true }
            - { name: run, mountPath: /shared }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: job, configMap: { name: profiles } }
        - { name: run, persistentVolumeClaim: { claimName: profiles } }
        - { name: scratch, emptyDir: {} }
