apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: forewarm
resources:
  - namespace.yaml
  - install.yaml
configMapGenerator:
  - name: forewarm
    files: [forewarm.yaml]
    options:
      disableNameSuffixHash: true # a fixed name lets the daemon reload with no restart
configurations:
  - image-fields.yaml
