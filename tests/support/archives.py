"""Zips in memory, and the service's export and import as plain calls."""

import io
import zipfile

from tests.support.waiting import wait_until


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def exported(service, *tasks):
    response = service.request("GET", "/v1/export", params={"task": ",".join(tasks)})
    assert response.status_code == 200, response.text
    return response.content


def imported(service, data, **options):
    return service.call("POST", "/v1/import", data=data, params=options)


def import_refusal(service, data, **options):
    error = service.request("POST", "/v1/import", data=data, params=options).json()["error"]
    return error["code"], error["message"]


def ended(service, import_id):
    path = f"/v1/imports/{import_id}"
    wait_until(lambda: service.call("GET", path)["state"] in ("done", "failed"), 120)
    return service.call("GET", path)


def fates(status):
    """The first task's counts that are not zero."""
    return {key: value for key, value in status["tasks"][0].items() if value and key != "task"}
