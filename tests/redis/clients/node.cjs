// node-redis and ioredis against the server at argv[2], with the token argv[3] if there is one.
const { deepEqual, equal, rejects } = require("node:assert/strict");
const { createClient } = require("redis");
const IORedis = require("ioredis");

const [port, password] = process.argv.slice(2);

async function nodeRedis(options) {
  const client = await createClient({ url: `redis://127.0.0.1:${port}`, password, ...options }).connect();
  await client.flushAll();
  await client.bf.reserve("f", 1e-9, 1000);
  deepEqual(await Promise.all(["a", "b", "a"].map((item) => client.bf.add("f", item))), [true, true, false]);
  deepEqual(await client.bf.mExists("f", ["a", "c"]), [true, false]);
  deepEqual(await client.bf.insert("g", ["a"], { CAPACITY: 10, NONSCALING: true }), [true]);
  equal((await client.bf.info("f")).Capacity, 1000);
  deepEqual(await client.multi().bf.add("f", "c").expire("f", 100).exec(), [true, 1]);
  await rejects(client.bf.reserve("f", 0.01, 10), /item exists/);
  const keys = [];
  for await (const page of client.scanIterator({ TYPE: "MBbloom--" })) keys.push(...page);
  deepEqual(keys.sort(), ["f", "g"]);
  await client.close();
}

async function ioredis() {
  const client = new IORedis({ host: "127.0.0.1", port, password });
  client.on("error", (error) => {
    throw error;
  });
  await client.flushall();
  deepEqual((await client.call("BF.MADD", "f", "a", "a")).map(Number), [1, 0]);
  for (const batch of [client.pipeline(), client.multi()]) {
    const results = await batch.call("BF.EXISTS", "f", "a").sismember("registry:usernames", "free").exec();
    deepEqual(results.map(([error, result]) => error ?? Number(result)), [1, 0]);
  }
  equal(await client.quit(), "OK");
}

(async () => {
  await nodeRedis({});
  await nodeRedis({ RESP: 2 });
  await ioredis();
  console.log("ok");
})();
