#!/busybox sh
# shellcheck shell=sh
# The first process of the machine that scripts/check-arm64 emulates. It runs one command, and turns it off.
/busybox mkdir -p /bin /system /changes /root
/busybox --install -s /bin
for module in virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p overlay; do
    insmod "/modules/$module.ko"
done

# share TAG FOLDER: what is written there stays in memory.
share() {
    mkdir -p "/shares/$1" "/changes/$1/upper" "/changes/$1/work" "$2"
    mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 "$1" "/shares/$1"
    mount -t overlay -o "lowerdir=/shares/$1,upperdir=/changes/$1/upper,workdir=/changes/$1/work" overlay "$2"
}
mount -t tmpfs tmpfs /changes
share system /root
mount -t tmpfs tmpfs /root/tmp
share checkout "/root$(cat /checkout-path)"
share build "/root$(cat /build-path)"
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t devtmpfs devtmpfs /root/dev
mkdir /root/dev/shm /root/dev/pts
mount -t tmpfs tmpfs /root/dev/shm
mount -t devpts devpts /root/dev/pts
ip link set lo up

# Through a pipe, so that nothing draws progress on the console.
{
    HOME=/tmp LC_ALL=C.UTF-8 chroot /root /bin/bash -c "$(cat /command)" </root/dev/null 2>&1
    echo "exit status $?"
} | cat
poweroff -f
