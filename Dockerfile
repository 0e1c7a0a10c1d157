# Any Debian-like image with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=python:3.13-slim-bookworm

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/connector
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY source_airtable_native source_airtable_native
RUN /opt/connector/bin/pip install --no-cache-dir -c constraints.txt ".[all]" \
    && /opt/connector/bin/pip uninstall -y pip

FROM ${BASE_IMAGE}
LABEL FLOW_RUNTIME_PROTOCOL=capture FLOW_RUNTIME_CODEC=json
# The page that Flow's dashboard links to.
ARG DOCUMENTATION_URL=
ENV DOCUMENTATION_URL=${DOCUMENTATION_URL}
RUN useradd --uid 10001 --create-home connector && install -d -o connector /data
COPY --from=build /opt/connector /opt/connector
USER 10001
WORKDIR /data
# Flow runs the entry point without arguments, which serves its protocol.
ENTRYPOINT ["/opt/connector/bin/source-airtable-native"]
