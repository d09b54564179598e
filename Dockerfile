FROM python:3.11-slim AS build
WORKDIR /build
COPY . .
RUN python -m venv /opt/cerne \
    && /opt/cerne/bin/pip install --no-cache-dir -c constraints.txt '.[postgres,documents,mcp]'

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /data cerne && install -d -o cerne -m 700 /data
COPY --from=build /opt/cerne /opt/cerne
ENV PATH=/opt/cerne/bin:$PATH PYTHONUNBUFFERED=1
USER cerne
# The embedding model, an optional cerne.toml and, without CERNE_STORE, the SQLite store.
WORKDIR /data
VOLUME /data
EXPOSE 8686
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8686); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["cerne"]
CMD ["serve", "--host", "0.0.0.0"]
