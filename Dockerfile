FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir --constraint /source/constraints.txt \
    "/source[postgres,redis,openai,mcp,s3]"

FROM python:3.11-slim
RUN useradd --system --uid 10001 support && install -d -o support -m 700 /data
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH SUPPORT_AGENT_HOME=/data
USER support
VOLUME /data
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["support-agent"]
CMD ["serve", "--host", "0.0.0.0"]
