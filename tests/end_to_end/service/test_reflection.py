"""Both versions of reflection describe the service, also to a caller with no token."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from served import Code, Server
from waiting import DEADLINE


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_lists_and_describes_the_services(version):
    proto = f"grpc/reflection/{version}/reflection.proto"
    folder = re.search(r"^GRPC_PROTO_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]
    subprocess.run(["protoc", f"-I{folder}", "-oreflection.binpb", proto], check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(Path("reflection.binpb").read_bytes()).file
    package = f"grpc.reflection.{version}"
    kinds = message_factory.GetMessages(files)
    request, response = (
        kinds[f"{package}.ServerReflectionRequest"],
        kinds[f"{package}.ServerReflectionResponse"],
    )

    Path("tokens").write_text("a\n")
    with Server("--token-file", "tokens") as server:
        client = server.client()
        call = client.channel.stream_stream(
            f"/{package}.ServerReflection/ServerReflectionInfo",
            request.SerializeToString,
            response.FromString,
        )
        [listing] = call(iter([request(list_services="")]), DEADLINE)
        services = [service.name for service in listing.list_services_response.service]
        assert {"orrery.v1.SimulationService", "grpc.reflection.v1.ServerReflection"} <= set(services)
        *answers, unknown = call(
            (request(file_containing_symbol=name) for name in [*services, "no.Such"]), DEADLINE
        )
    assert unknown.error_response.error_code == Code.NOT_FOUND.value[0]

    described = {}
    for answer in answers:
        for data in answer.file_descriptor_response.file_descriptor_proto:
            described[descriptor_pb2.FileDescriptorProto.FromString(data).name] = data
    pool = descriptor_pool.DescriptorPool()

    def add(name):
        for dependency in descriptor_pb2.FileDescriptorProto.FromString(described[name]).dependency:
            add(dependency)
        pool.AddSerializedFile(described[name])

    for name in described:
        add(name)
    assert all(pool.FindServiceByName(name).methods for name in services)
