"""Who signed a request, as botocore's signer sees it."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, unquote

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from fake_aws.faults import insist

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/\d{8}/([\w-]+)/([\w-]+)/aws4_request, ?"
    r"SignedHeaders=([\w;-]+), ?Signature=(\w+)"
)


def authenticate(request, operation, keys):
    """Gives the caller and the region that it signed for."""
    headers, is_s3 = request.headers, operation.service_model.signing_name == "s3"
    insist(not is_s3 or "authorization" in headers, "AccessDenied", "Access Denied", 403)
    fields = AUTHORIZATION.fullmatch(headers["authorization"]).groups()
    key_id, region, service, names, signature = fields
    signed = {name: headers[name] for name in names.split(";")}
    assert service == operation.service_model.signing_name
    assert service != "iam" or region == "us-east-1", f"IAM is not signed for {region}"
    assert {"host", "x-amz-date"} <= set(signed)
    signed_at = datetime.fromisoformat(headers["x-amz-date"])
    assert abs(signed_at - datetime.now(UTC)) < timedelta(minutes=5)
    secret, token, caller = keys.get(key_id, (None, None, None))
    is_known = secret and headers.get("x-amz-security-token") == token
    code = "InvalidAccessKeyId" if is_s3 else "InvalidClientTokenId"
    insist(is_known, code, "The key or the token in the request is invalid.", 403)

    path = request.path
    if is_s3:
        assert {name for name in headers if name.startswith("x-amz-")} <= set(signed)
        digest = hashlib.sha256(request.body).hexdigest()
        assert headers["x-amz-content-sha256"] in (digest, "UNSIGNED-PAYLOAD")
        path = quote(unquote(path), safe="/~")  # S3 signs its own spelling, not the client's.
    url = f"http://{headers['host']}{path}"
    copy = AWSRequest(request.method, url, signed, request.body, request.query)
    copy.context["timestamp"] = headers["x-amz-date"]
    auth = (S3SigV4Auth if is_s3 else SigV4Auth)(Credentials(key_id, secret), service, region)
    expected = auth.signature(auth.string_to_sign(copy, auth.canonical_request(copy)), copy)
    insist(signature == expected, "SignatureDoesNotMatch", "The signature does not match.", 403)
    return caller, region
