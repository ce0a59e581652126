# Any Debian image with Python 3.11 or later will do as the base.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN python3 -m venv /opt/loanscore
COPY requirements.txt /source/
RUN /opt/loanscore/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY pyproject.toml README.md /source/
COPY loanscore /source/loanscore
COPY training /source/training
COPY app /source/app
RUN /opt/loanscore/bin/pip install --no-cache-dir --no-deps /source

FROM ${BASE}
# LightGBM needs OpenMP. The state folder is open to any user, since the container takes the
# identity of whoever owns the versions.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home loanscore \
    && install -d -o loanscore -g loanscore /models \
    && install -d -m 1777 /var/lib/loanscore
COPY --from=build /opt/loanscore /opt/loanscore
COPY deploy/loanscore.sh /usr/local/bin/loanscore
COPY deploy/make-secrets.sh /usr/local/bin/make-secrets
ENV LOANSCORE_MODELS=/models LOANSCORE_HOST=0.0.0.0 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 10001
VOLUME /var/lib/loanscore
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python3", "-c", \
    "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/health/ready' % (p if (p := os.environ.get('LOANSCORE_PORT', '')).isdigit() else 8000))"]
ENTRYPOINT ["loanscore"]
CMD ["serve"]
