export { externalName } from "./binding.ts";
export { connectionSecret, secretData, type ConnectionSecret, type ConnectionDetails } from "./connection.ts";
export { NotCreated, type Call, type External, type NamedCall, type Observation } from "./external.ts";
export { managed, type ManagedPart } from "./managed.ts";
export { managementPolicies } from "./policies.ts";
export { reference, referent, type Reference, type Referent } from "./reference.ts";
