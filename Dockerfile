# An image that serves as a user who is not root, and needs no network for its model. See docs/install.md.
FROM debian:12-slim AS build
WORKDIR /source
COPY scripts/install-deps scripts/
RUN scripts/install-deps build && scripts/install-deps package
COPY . .
# A mirror of the model hub, for a build that cannot reach the hub itself.
ARG HF_ENDPOINT
RUN cmake -B build -G Ninja -DBUILD_TESTING=OFF \
    && cmake --build build \
    && cpack --config build/CPackConfig.cmake -B /package \
    && build/switchboard model fetch /model \
    && chmod -R a+rX /model

FROM debian:12-slim
COPY --from=build /package/*.deb /tmp/
# The user comes first, so that it has a fixed number. Node.js is for servers that start with npx.
RUN useradd --uid 10001 --create-home --home-dir /var/lib/switchboard --skel /dev/null switchboard \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/*.deb nodejs npm tini \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && mkdir -p /etc/switchboard
COPY --from=build /model /usr/share/switchboard/model
ENV HOME=/var/lib/switchboard XDG_CONFIG_HOME=/etc XDG_STATE_HOME=/var/lib \
    SWITCHBOARD_MODEL_DIR=/usr/share/switchboard/model
USER 10001
WORKDIR /var/lib/switchboard
VOLUME /var/lib/switchboard
EXPOSE 7700
# tini reaps what backends leave behind. Off loopback, every request needs a token.
ENTRYPOINT ["tini", "--", "switchboard"]
CMD ["serve", "--listen", "0.0.0.0:7700"]
