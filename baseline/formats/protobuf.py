"""Just enough of the protobuf wire format to read Caffe and ONNX files without their schemas."""

from collections.abc import Iterator


def fields(message: memoryview, wanted: int) -> Iterator[memoryview]:
    """The contents of a protobuf message's fields with one number."""
    at = 0
    while at < len(message):
        tag, at = varint(message, at)
        if tag & 7 in (0, 2):
            value, at = varint(message, at)
        size = 0 if tag & 7 == 0 else value if tag & 7 == 2 else {1: 8, 5: 4}[tag & 7]
        if at + size > len(message):
            raise EOFError("it ends inside a field")
        if tag == wanted << 3 | 2:
            yield message[at : at + size]
        at += size


def varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for length in range(10):
        value |= (data[at + length] & 127) << 7 * length
        if data[at + length] < 128:
            return value, at + length + 1
    raise ValueError("it is not a protobuf")
