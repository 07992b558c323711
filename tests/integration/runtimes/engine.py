"""A container engine with Docker's API: rootless podman, on a socket and storage of its own."""

import io
import os
import shutil
import subprocess
import time

AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
# Whatever is started under this ends with it, and takes its mounts along.
CONTAINED = ("unshare", "--mount-proc", "--pid", "--kill-child")

_STORAGE = """\
[storage]
driver = "overlay"
graphroot = "{home}/storage"
runroot = "{home}/run/storage"
[storage.options.overlay]
ignore_chown_errors = "true"
"""
_SETTINGS = """\
[containers]
netns = "none"
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def nobodys_directory(path):
    path.mkdir(mode=0o700)
    shutil.chown(path, "nobody", "nogroup")
    return path


def wait_until(condition, what, patience=120):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Engine:
    """It maps one uid, so its containers can only run as root."""

    def __init__(self, home):
        self.home = nobodys_directory(home)
        self.socket = nobodys_directory(home / "run") / "api.sock"
        self.host = f"unix://{self.socket}"
        (home / "storage.conf").write_text(_STORAGE.format(home=home))
        (home / "containers.conf").write_text(_SETTINGS)
        environment = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": home,
            "XDG_RUNTIME_DIR": home / "run",
            "CONTAINERS_CONF": home / "containers.conf",
            "CONTAINERS_STORAGE_CONF": home / "storage.conf",
        }
        # The shell is the namespace's first process: it reaps, and ends when its input does.
        service = (*AS_NOBODY, "podman", "system", "service", "--time=0", self.host)
        with open(home / "log", "w") as log:
            self._holder = subprocess.Popen(
                [*CONTAINED, "sh", "-c", '"$@" & cat', "sh", *service],
                cwd=home,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def connect(self):
        import docker

        wait_until(self.socket.exists, f"the engine's socket: see {self.home}/log")
        self.client = docker.DockerClient(self.host, timeout=600)

    def close(self):
        self._holder.communicate()

    def environment(self, **more):
        """For programs that talk to this engine, and must never find another."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER")}
        return {**kept, "DOCKER_HOST": self.host, "DOCKER_CONFIG": str(self.home), **more}

    def start(self, image, command=None, **options):
        options = {"user": "0", "network_mode": "none", **options}
        return self.client.containers.run(image, command, detach=True, **options)

    def run(self, image, command=None, **options):
        return self.finish(self.start(image, command, **options))

    def finish(self, container):
        status = container.wait()["StatusCode"]
        stdout, stderr = container.logs(stderr=False), container.logs(stdout=False)
        return subprocess.CompletedProcess([], status, stdout.decode(), stderr.decode())

    def build(self, name, *lines):
        dockerfile = io.BytesIO("".join(f"{line}\n" for line in lines).encode())
        tag = f"localhost/{name}:latest"
        self.client.images.build(fileobj=dockerfile, tag=tag, rm=True, network_mode="host")
        return tag

    def containers(self):
        return self.client.api.containers(all=True)

    def remove_containers(self):
        for each in self.containers():
            if each["State"] == "running":
                self.client.api.kill(each["Id"])
            self.client.api.remove_container(each["Id"], force=True, v=True)
