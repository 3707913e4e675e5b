"""Snapshots of instances' disks, and the managed images that are made from them."""

from dataclasses import replace

from fake_azure.faults import insist, only
from fake_azure.resources import check_name
from fake_azure.routes import serves
from fake_azure.scale_sets import ScaleSets
from fake_cloud.guest import copy_disk

SNAPSHOTS = "Microsoft.Compute/snapshots"
IMAGES = "Microsoft.Compute/images"
DISK_VERSION = "2024-03-02"


class Images(ScaleSets):
    @serves("PUT", f"{SNAPSHOTS}/*", version=DISK_VERSION)
    def _put_snapshot(self, call):
        check_name(call, r"[\w-]{1,80}")
        only(call.body["properties"], "creationData")
        source = call.body["properties"]["creationData"]
        assert source["createOption"] == "Copy", "only copies are modelled"
        found = [x for x in self.live_instances() if x.disk_id == source["sourceResourceId"]]
        insist(found, "NotFound", f"Resource {source['sourceResourceId']} is not found.", 404)
        snapshot, status = self._store(call)
        snapshot.properties["hyperVGeneration"] = "V2"
        gib = found[0].scale_set.profile["storageProfile"]["osDisk"]["diskSizeGB"]
        self.images[snapshot.id.lower()] = replace(found[0].launch.image, gib=gib)
        self.disk_copies[snapshot.id.lower()] = copy_disk(found[0])
        return self._provision(call, snapshot, status)

    @serves("PUT", f"{IMAGES}/*")
    def _put_image(self, call):
        check_name(call, r"[A-Za-z0-9]([\w.-]{0,78}\w)?")
        asked = call.body["properties"]
        disk = asked["storageProfile"]["osDisk"]
        assert disk["osState"] == "Generalized", "a managed image must be generalised"
        snapshot = self._referred(call, disk["snapshot"]["id"], SNAPSHOTS, "read")
        is_apt = asked.get("hyperVGeneration", "V1") == snapshot.properties["hyperVGeneration"]
        insist(is_apt, "InvalidParameter", "The image's generation is not that of its source.")
        disk["diskSizeGB"] = self.images[snapshot.id.lower()].gib
        image, status = self._store(call)
        for table in (self.images, self.disk_copies):
            table[image.id.lower()] = table[snapshot.id.lower()]
        return self._provision(call, image, status)

    @serves("GET", f"{SNAPSHOTS}/*", version=DISK_VERSION)
    @serves("GET", f"{IMAGES}/*")
    def _get_image(self, call):
        return self._get(call)

    @serves("GET", IMAGES)
    def _list_images(self, call):
        return self._list(call)

    @serves("DELETE", f"{SNAPSHOTS}/*", version=DISK_VERSION)
    @serves("DELETE", f"{IMAGES}/*")
    def _delete_image(self, call):
        self.images.pop(call.id.lower(), None)
        return self._delete(call)
