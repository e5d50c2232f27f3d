# For systems other than Debian 12. docs/getting-started.md has the commands.
FROM debian:12
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /nictune
COPY . .
RUN make setup
ENV PATH=/nictune/.venv/bin:$PATH
WORKDIR /work
ENTRYPOINT ["nictune"]
CMD ["tune", "local"]
