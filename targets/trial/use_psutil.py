"""Reads facts about its own process."""

import psutil


def alone() -> None:
    process = psutil.Process()
    process.cpu_affinity(), process.nice(), process.ionice()
    psutil.net_if_addrs(), psutil.disk_partitions()
