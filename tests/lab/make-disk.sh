#!/bin/sh
# Turn a Debian archive into a guest's disk, kernel and initramfs. Runs under fakeroot.
# Usage: make-disk.sh OUTPUT ARCHIVE KUBERNETES_PROGRAMS SSH_PUBLIC_KEY KERNEL_ARGUMENTS_FOR_GRUB OVERLAY...
set -eu
umask 022
output=$1 archive=$2 programs=$3 public_key=$4 in_grub=$5
shift 5

mkdir "$output/root" "$output/image" "$output/layer"
cd "$output/root"
tar -xf "$archive" --exclude='./dev/*'
for overlay; do
    # The checkout's umask must not show in the guest.
    tar -C "$overlay" --owner=0 --group=0 --mode=go-w,a+rX -cf - . | tar --keep-directory-symlink -xf -
done
install "$programs/kubelet" "$programs/kubeadm" usr/bin
install -D -m 600 "$public_key" root/.ssh/authorized_keys
install -D -m 644 /dev/null var/lib/systemd/linger/root
chmod 600 etc/kubernetes/kubelet.conf
mkdir -p etc/kubernetes/manifests etc/kubernetes/pki var/lib/kubelet/pki
# An empty id makes each guest draw its own, without running systemd's first-boot presets.
rm -f etc/machine-id var/lib/dbus/machine-id
touch etc/machine-id

units=etc/systemd/system
ln -s ../lab-network.service ../lab-quota.service $units/multi-user.target.wants/
rm -f $units/*.wants/irqbalance.service $units/*.wants/tuned.service $units/*.wants/e2scrub* $units/timers.target.wants/*
for unit in getty.target getty-static.service serial-getty@.service systemd-tmpfiles-clean.timer ldconfig.service \
    systemd-hwdb-update.service systemd-journal-catalog-update.service systemd-binfmt.service; do
    ln -sf /dev/null "$units/$unit"
done

# One container image serves as sandbox, as pod and, with the guest's /usr mounted in it, as uwsgi.
cd "$output/layer"
mkdir bin
cp ../root/bin/busybox bin/
for applet in sh sleep cat grep nproc taskset timeout; do ln -s busybox bin/$applet; done
ln -s /usr/bin/uwsgi-core bin/uwsgi
tar -cf ../image/layer.tar bin
cd "$output/image"
printf '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]},
"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$(sha256sum layer.tar | cut -d' ' -f1)" > config.json
echo '[{"Config":"config.json","RepoTags":["lab.invalid/busybox:1"],"Layers":["layer.tar"]}]' > manifest.json
tar -cf ../root/opt/busybox.tar config.json layer.tar manifest.json

cd "$output"
cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initramfs
if [ -n "$in_grub" ]; then
    # QEMU starts GRUB's core in place of a kernel. The first boot replaces this menu with update-grub's.
    libraries=root/usr/lib/x86_64-linux-gnu version=$(ls root/usr/lib/modules)
    mkdir -p root/boot/grub
    cp -r root/usr/lib/grub/i386-pc root/boot/grub/
    env -u LD_PRELOAD $libraries/ld-linux-x86-64.so.2 --library-path $libraries root/usr/bin/grub-mkimage \
        --format i386-pc --directory root/boot/grub/i386-pc --prefix '(hd0)/boot/grub' --output kernel biosdisk ext2
    echo "GRUB_CMDLINE_LINUX=\"$in_grub\"" >> root/etc/default/grub
    printf 'linux /boot/vmlinuz-%s %s\ninitrd /boot/initrd.img-%s\nboot\n' "$version" "$in_grub" "$version" \
        > root/boot/grub/grub.cfg
fi
PATH=$PATH:/usr/sbin:/sbin mke2fs -q -t ext4 -E lazy_itable_init=0 -d root disk.raw 6G
rm -rf root image layer
