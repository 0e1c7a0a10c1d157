name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  image:
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: |
          docker build --platform linux/amd64 --tag source-airtable-native:local \
            --build-arg "DOCUMENTATION_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY#readme" .
          docker run --rm source-airtable-native:local spec
      - name: Push
        if: github.ref_type == 'tag'
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/source-airtable-native"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          for tag in "$GITHUB_REF_NAME" latest; do
            docker tag source-airtable-native:local "$image:$tag"
            docker push "$image:$tag"
          done
