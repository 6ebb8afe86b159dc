"""Parses, queries, edits and writes a small document."""

import copy

from lxml import etree


def alone() -> None:
    root = etree.fromstring('<a xmlns:n="urn:n" n:k="v">text<b/>tail<b>more</b></a>')
    etree.SubElement(root, "{urn:m}c", key="value").text = "new"
    root.xpath("//b/text()")
    root.append(copy.deepcopy(root[0]))
    etree.tostring(root)
