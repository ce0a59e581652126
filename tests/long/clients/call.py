"""Run as `call.py CLIENT URL KEY`, with applications on stdin. Prints the outputs, by name."""

import asyncio
import json
import sys

import numpy as np
import pandas as pd

client, url, key = sys.argv[1:]
frame, headers = pd.DataFrame(json.load(sys.stdin)), {"Authorization": f"Bearer {key}"}
NAMES = ["decision_id", "probability", "score", "decision"]


def tensors(make):
    for name, values in frame.items():
        kind = {"f": "FP64", "i": "INT64"}.get(values.dtype.kind, "BYTES")
        array = values.fillna("").to_numpy(object) if kind == "BYTES" else values.to_numpy()
        tensor = make(name, [len(frame), 1], kind)
        tensor.set_data_from_numpy(array.reshape(-1, 1), binary_data="json" not in client)
        yield tensor


def triton():
    from tritonclient import http

    own = http.InferenceServerClient(url.removeprefix("http://"))
    assert own.is_server_live()
    assert own.is_model_ready("loanscore")
    assert own.get_model_metadata("loanscore", headers=headers)["inputs"]
    result = own.infer("loanscore", list(tensors(http.InferInput)), headers=headers)
    return {name: result.as_numpy(name) for name in NAMES}


async def kserve():
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    own = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await own.is_server_ready(url)
    assert await own.is_model_ready(url, "loanscore")
    request = InferRequest("loanscore", list(tensors(InferInput)))
    result = await own.infer(url, request, "loanscore", headers=headers)
    return {name: result.get_output_by_name(name).as_numpy() for name in NAMES}


def mlserver():
    import requests
    from mlserver.codecs import PandasCodec
    from mlserver.types import InferenceResponse

    body = PandasCodec.encode_request(frame, use_bytes=False).model_dump()
    reply = requests.post(f"{url}/v2/models/loanscore/infer", json=body, headers=headers)
    assert reply.ok, reply.text
    return PandasCodec.decode_response(InferenceResponse(**reply.json()))[NAMES]


call = {"triton": triton, "kserve": lambda: asyncio.run(kserve()), "mlserver": mlserver}
outputs = call[client.split("-")[0]]()
print(json.dumps({name: np.ravel(outputs[name]).tolist() for name in NAMES}, default=bytes.decode))
