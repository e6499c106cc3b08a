# Values for the jupyterhub/jupyterhub Helm chart. See docs/jupyterhub.md.
singleuser:
  image: {name: registry.example.org/notebook, tag: "2027.1"}
  cpu: {guarantee: 0.5}
  memory: {guarantee: 2G}
  nodeSelector: {hub.jupyter.org/node-purpose: user}
# Forewarm keeps the placeholders, and pulls the image on each new node.
scheduling:
  userPlaceholder: {enabled: false}
prePuller:
  continuous: {enabled: false}
