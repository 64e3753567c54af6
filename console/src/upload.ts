// A request that tells how much of it has been sent, which `fetch` cannot.

import { onAbort } from "@client/wait";

interface Options {
  method: string;
  headers: Headers;
  body?: XMLHttpRequestBodyInit;
  signal?: AbortSignal;
}

export function upload(
  url: URL,
  options: Options,
  onProgress: (sent: number, total: number) => void,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    options.signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(options.method, url);
    for (const [name, value] of options.headers) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded, total);
    request.onload = () => {
      const lines = request.getAllResponseHeaders().matchAll(/^(.+?): (.*)$/gm);
      const headers = Array.from(lines, ([, name = "", value = ""]): [string, string] => [name, value]);
      resolve(new Response(request.responseText || null, { status: request.status, headers }));
    };
    request.onerror = request.onabort = reject;
    request.onloadend = onAbort(options.signal, () => request.abort());
    request.send(options.body);
  });
}
