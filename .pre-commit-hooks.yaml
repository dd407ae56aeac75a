- id: restitch
  name: restitch
  description: Stops a commit that introduces a finding in Java or C#, and prints the patch
  entry: restitch review --staged --validate analysis
  language: system
  files: \.(java|cs)$
  pass_filenames: false
  stages: [pre-commit]
