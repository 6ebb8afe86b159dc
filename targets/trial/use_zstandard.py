"""Compresses at once and as a stream."""

import io

import zstandard


def alone() -> None:
    data = b"compress me " * 20
    packed = zstandard.ZstdCompressor(level=1).compress(data)
    zstandard.ZstdDecompressor().decompressobj().decompress(packed)
    zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed)).readall()
    list(zstandard.ZstdCompressor(level=1).read_to_iter(data))
    zstandard.ZstdCompressor(level=1).multi_compress_to_buffer([data, data])[0].tobytes()
