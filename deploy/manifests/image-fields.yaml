# The daemon learns its own image from this annotation, so `images:` has to rewrite it too.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/forewarm.io\/image
