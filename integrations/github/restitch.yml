# Copy to .github/workflows/. For OWNER/REPOSITORY@TAG, name the repository that holds restitch.
name: restitch
on: pull_request
permissions: {}
concurrency: restitch-${{ github.event.pull_request.number }}
jobs:
  analyse:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      # Set up the JDK or the .NET SDK here, as for your own build.
      - uses: OWNER/REPOSITORY@TAG
        with:
          mode: save
  post:
    needs: analyse
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: OWNER/REPOSITORY@TAG
        with:
          mode: post
