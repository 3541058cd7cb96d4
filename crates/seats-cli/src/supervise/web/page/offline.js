// A service worker that serves the page's own files when the server cannot be reached. Without it, a
// reload after the session's end would show the browser's error page in place of the outcome.

const CACHE = "seats-page";
const FILES = ["./", "page.css", "page.js", "composer.js", "server.js", "storage.js", "view.js"].map(
  (file) => new URL(file, location).href,
);

addEventListener("install", (event) => {
  skipWaiting();
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(FILES)));
});

addEventListener("fetch", (event) => {
  if (FILES.includes(event.request.url.split("#")[0])) event.respondWith(answer(event.request));
});

async function answer(request) {
  const response = await fetch(request).catch(() => undefined);
  if (!response || response.status >= 500) {
    return (await caches.match(request, { cacheName: CACHE })) ?? response ?? Response.error();
  }
  if (!response.headers.get("Content-Security-Policy")?.includes("trusted-types offline")) {
    // Another program has the port now.
    await Promise.all([registration.unregister(), caches.delete(CACHE)]);
  } else if (response.ok) {
    await (await caches.open(CACHE)).put(request.url.split("#")[0], response.clone());
  }
  return response;
}
