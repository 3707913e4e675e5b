"""Images that callers make from their instances' disks."""

from fake_cloud.guest import copy_disk
from fake_gcp.faults import insist, only
from fake_gcp.instances import Instances
from fake_gcp.listing import check_labels
from fake_gcp.project import serves
from fake_gcp.resources import Resource, check_name, path_in


class Image(Resource):
    def describe(self):
        return super().describe() | {"status": "READY" if self.is_ready else "PENDING"}


class Images(Instances):
    @serves("compute.images.insert")
    def _insert_image(self, call):
        asked = call.body
        only(asked, "name labels sourceDisk storageLocations")
        check_name(asked["name"], "name")
        check_labels(asked.get("labels", {}))
        self._need(call, "compute.disks.useReadOnly")
        instance = self._find(path_in(asked["sourceDisk"]).replace("/disks/", "/instances/"))
        message = f"The disk resource is already being used by '{instance.path}'"
        is_forced = call.parameters.get("forceCreate") == "true"
        insist(is_forced, message, 400, "resourceInUseByAnotherResource")
        size = instance.properties["disks"][0]["initializeParams"]["diskSizeGb"]
        inherited = {
            key: instance.launch.image.facts[key] for key in ("architecture", "guestOsFeatures")
        }
        operation = self._insert(call, asked | inherited | {"diskSizeGb": size}, kind=Image)
        self.disk_copies[path_in(f"{call.path}/{asked['name']}")] = copy_disk(instance)
        return operation

    @serves("compute.images.list")
    def _list_images(self, call):
        return self._list(call)

    @serves("compute.images.delete")
    def _delete_image(self, call):
        return self._delete(call)
