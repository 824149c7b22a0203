# Build from the repository's root: docker build -f config/Dockerfile -t proofpatch .
ARG BASE=python:3.13-slim
FROM ${BASE}

RUN command -v git || { apt-get update && apt-get install -y --no-install-recommends git && rm -r /var/lib/apt/lists/*; }

COPY pyproject.toml requirements.lock README.md /src/
COPY config /src/config
COPY runner /src/runner
COPY bot /src/bot
RUN python3 -m venv /opt/proofpatch && . /opt/proofpatch/bin/activate \
    && pip install --no-cache-dir "$(grep -o '^uv==[0-9.]*' /src/requirements.lock)" \
    && uv pip install --no-cache --compile-bytecode --constraints /src/requirements.lock "/src[server]" \
    && pip uninstall --yes uv \
    && install -d -o 10001 -g 10001 /var/lib/proofpatch

ENV PATH=/opt/proofpatch/bin:$PATH HOME=/var/lib/proofpatch PROOFPATCH_HOME=/var/lib/proofpatch
USER 10001:10001
VOLUME /var/lib/proofpatch
EXPOSE 8000
ENTRYPOINT ["proofpatch"]
CMD ["serve", "--host", "0.0.0.0"]
