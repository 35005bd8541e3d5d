// The pages that are fetched when one of them is first opened, so that the first load stays small.
export { Administration } from "./access/page";
export { Devices } from "./cluster/devices";
export { Images } from "./cluster/images";
export { Namespaces } from "./cluster/namespaces";
export { Pools } from "./cluster/pools";
export { Quotas } from "./cluster/quotas";
export { Servers } from "./cluster/servers";
export { Storage } from "./cluster/storage";
export { AllDependencies } from "./dependencies";
export { Evaluations } from "./evaluations";
export { Events } from "./events";
export { KeyPage, Keys } from "./kv";
export { Mesh } from "./mesh";
export { Routes } from "./routes";
