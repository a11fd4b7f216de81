# A report of drift, made by four pods. The image needs tempeh and the repository, and the pods need credentials.
# Once the job has ended, `tempeh all show -format=markdown /plans` reads the whole set from the volume.
apiVersion: batch/v1
kind: Job
metadata:
  name: tempeh-drift
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      # Time for tempeh to release its locks.
      terminationGracePeriodSeconds: 120
      containers:
        - name: plan
          image: registry.example.com/infrastructure:latest
          workingDir: /repository
          command:
            - sh
            - -ec
            - |
              shard="$(expr "$JOB_COMPLETION_INDEX" + 1)/4"
              tempeh all init -shard="$shard" -lockfile=readonly
              exec tempeh all plan -refresh-only -shard="$shard" -out=/plans
          volumeMounts:
            - name: plans
              mountPath: /plans
      volumes:
        - name: plans
          persistentVolumeClaim:
            # It must allow ReadWriteMany.
            claimName: tempeh-plans
