"""Compresses blocks and frames."""

import lz4.block
import lz4.frame


def alone() -> None:
    data = b"compress me " * 20
    lz4.block.decompress(lz4.block.compress(data))
    packed = lz4.frame.compress(data)
    lz4.frame.get_frame_info(packed)
    lz4.frame.LZ4FrameDecompressor().decompress(packed)
