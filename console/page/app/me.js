// Who is signed in, and the agents of their tenants.

import { get } from "./api.js";

const ROLES = ["operator", "supervisor", "admin"];
const RETRY_MS = 1000;

async function load() {
  for (;;) {
    try {
      return await Promise.all([get("/me"), get("/agents")]);
    } catch {
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
  }
}

export const [me, agents] = await load();
export const tenants = [...new Set(agents.map((agent) => agent.tenant))];
export const ranks = (role) => ROLES.indexOf(me.role) >= ROLES.indexOf(role);
export const onMyPhone = (call) => call.status === "human_owned" && call.operator === me.extension;
export const tenantName = (tenant) => agents.find((agent) => agent.tenant === tenant)?.name ?? tenant;
