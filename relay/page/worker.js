// The service worker: shows what is pushed, and opens the page at it. It holds no token, and caches nothing.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("push", (push) => push.waitUntil(show(push.data?.json())));
worker.addEventListener("notificationclick", (click) => {
  click.notification.close();
  click.waitUntil(openPage(click.notification.data.fragment));
});

/** @param {{ id: string, kind: string, title: string, body: string, fragment: string }} alert */
async function show({ id: tag, kind, title, body, fragment }) {
  if (kind === "withdrawn") {
    for (const notification of await worker.registration.getNotifications({ tag })) notification.close();
    return;
  }
  const isRequest = kind === "waiting" || kind === "reminder";
  const options = { body, tag, icon: "icon.png", renotify: true, requireInteraction: isRequest, data: { fragment, shownAt: Date.now() } };
  await worker.registration.showNotification(title, options);
}

/** A page that is open keeps its drafts and its connection. @param {string} fragment */
async function openPage(fragment) {
  const { scope } = worker.registration;
  const windows = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const page = windows.find(({ url }) => url.split("#")[0] === scope);
  page?.postMessage(fragment);
  await (page ? page.focus() : worker.clients.openWindow(scope + fragment));
}
