// The review page as a reader uses it. TEMPEH names the binary, and CHROMIUM the browser if it is not on the path.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const onPath = process.env.PATH?.split(delimiter).map((folder) => join(folder, "chromium"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath?.find(existsSync) });
const scratch = mkdtempSync(join(tmpdir(), "tempeh-page-"));
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** @type {(folder: string, ...args: string[]) => string} */
const tempeh = (folder, ...args) =>
  execFileSync(process.env.TEMPEH ?? "tempeh", args, { cwd: folder, encoding: "utf8", maxBuffer: 1 << 28 });

/** @type {(folder: string, ...args: string[]) => Promise<import("playwright-core").Page>} */
async function open(folder, ...args) {
  const file = join(folder, "page.html");
  writeFileSync(file, tempeh(folder, ...args));
  const page = await browser.newPage({ offline: true });
  page.on("pageerror", assert.ifError);
  await page.goto(pathToFileURL(file).href);
  return page;
}

/** @type {(folder: string, ...flags: string[]) => Promise<import("playwright-core").Page>} */
function review(folder, ...flags) {
  tempeh(folder, "plan", "-out=plan", ...flags);
  return open(folder, "show", "-format=html", "plan");
}

/** @param {string} name */
function example(name) {
  const folder = join(mkdtempSync(join(scratch, "case-")), name);
  const source = fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
  cpSync(source, folder, { recursive: true, filter: (path) => !path.includes(".tfstate") });
  return folder;
}

/** @param {import("playwright-core").Page} page */
const boxes = (page) => page.locator(".picture g > title").allTextContents();

/** @param {string} configuration */
function folderWith(configuration) {
  const folder = mkdtempSync(join(scratch, "case-"));
  writeFileSync(join(folder, "main.tf"), configuration);
  return folder;
}

test("filters, search and keys lead to a change's reasons", async () => {
  const folder = example("network");
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=range=10.1.0.0/16");
  assert.equal(await page.textContent("#count"), "6 of 6");
  await page.getByRole("button", { name: "4 replace" }).click();
  assert.equal(await page.textContent("#count"), "4 of 6");
  await page.selectOption("#module", "module.app");
  assert.equal(await page.textContent("#count"), "1 of 6");
  assert.match(await page.innerText("#detail"), /it uses var\.range, which is set by -var/);
  await page.locator(".picture [role=button]", { hasText: "server[1]" }).click();
  assert.match(await page.innerText("h2"), /server\[1\]/);
  await page.keyboard.press("/");
  await page.keyboard.type("subnet[");
  await page.keyboard.press("ArrowDown");
  assert.match(await page.innerText("h2"), /subnet\["west"\]/);
});

test("the keyboard alone reaches a cause, and a folded section stays so", async () => {
  const folder = folderWith(`variable "v" { default = 1 }
    resource "terraform_data" "a" { triggers_replace = var.v }
    resource "terraform_data" "b" { triggers_replace = terraform_data.a.id }`);
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=v=2");
  for (const key of ["j", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  assert.match(await page.innerText(".origins"), /var\.v, which is set by -var/);
  assert.equal(await page.locator("pre").isVisible(), false);
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  assert.match(await page.innerText("h2"), /terraform_data\.a$/);
  assert.equal(await page.locator("pre").isVisible(), false);
});

test("nothing but a picture is wider than a phone, in either theme", async () => {
  const page = await review(folderWith(`resource "terraform_data" "${"long_".repeat(30)}" {}`));
  await page.setViewportSize({ width: 360, height: 700 });
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.click("#theme");
  assert.notEqual(await background(), light);
  assert.ok(await page.evaluate("[document.body, detail].every((it) => it.scrollWidth <= 360)"));
});

test("what users wrote stays text", async () => {
  const markup = "</script><img src=x>";
  const page = await review(folderWith(`resource "terraform_data" "a" { for_each = toset(["${markup}"]) }`));
  assert.ok((await page.innerText("h2")).includes(markup));
  assert.equal(await page.locator("img").count(), 0);
});

test("only the rows in view of 10,000 changes exist", async () => {
  const page = await review(folderWith('resource "terraform_data" "a" { count = 10000 }'));
  await page.keyboard.press("End");
  assert.match(await page.innerText("h2"), /a\[9999\]/);
  assert.ok((await page.locator(".row").count()) < 100);
});

test("what keeps a plan from being the whole story stands at the top, under the root's name", async () => {
  const folder = example("deferral");
  writeFileSync(join(folder, "check.tf"), `resource "terraform_data" "lone" {}
    check "c" {
      assert {
        condition     = terraform_data.lone.input == "y"
        error_message = "The input is <unsound>."
      }
    }`);
  const whole = await (await review(folder, "-allow-deferral")).innerText("header");
  assert.match(whole, /^deferral: Plan: .* More is deferred/);
  assert.match(whole, /Deferred to a later one[^]*The input is <unsound>/);
  assert.match(await (await review(folder, "-target=terraform_data.lone")).innerText("header"), /targeted[^]*-target=terraform_data.lone/);
  assert.match(await (await review(folder, "-refresh-only")).innerText("h1"), /No drift/);
});

test("the totals, the chips and the filters agree", async () => {
  const folder = folderWith('resource "terraform_data" "old" {}\nresource "terraform_data" "r" {}');
  tempeh(folder, "apply", "-auto-approve");
  writeFileSync(join(folder, "main.tf"), `resource "terraform_data" "moved" { input = 1 }
    resource "terraform_data" "found" { input = 1 }
    resource "terraform_data" "r" { triggers_replace = 1 }
    moved {
      from = terraform_data.old
      to   = terraform_data.moved
    }
    import {
      to = terraform_data.found
      id = "x"
    }`);
  const page = await review(folder);
  assert.match(await page.innerText("h1"), /1 to import, 1 to add, 2 to change, 1 to destroy/);
  const chips = await page.locator("#tags button").allInnerTexts();
  assert.deepEqual(chips, ["1 destroy", "1 replace", "2 change", "1 add", "1 import", "1 move"]);
  for (const name of chips) {
    await page.getByRole("button", { name }).click();
    assert.equal(await page.textContent("#count"), `${name[0]} of 3`);
    await page.getByRole("button", { name }).click();
  }
});

test("the picture shows what follows from one instance, and lists what it cannot draw", async () => {
  const folder = folderWith(`variable "v" { default = 1 }
    resource "terraform_data" "subnet" {
      count            = 9
      triggers_replace = var.v
    }
    resource "terraform_data" "server" {
      count            = 9
      triggers_replace = terraform_data.subnet[count.index].id
    }
    resource "terraform_data" "rule" {
      count = 20
      input = terraform_data.server[*].id
    }`);
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=v=2");
  await page.fill("#search", "subnet[7] replace");
  await page.locator(".row", { hasText: "subnet[7]" }).click();
  assert.match(await page.innerText("#detail"), /leads to 1 replace, 20 update/);
  const drawn = await boxes(page);
  assert.deepEqual(drawn.slice(0, 3), ["subnet[7]: replace", "server[7]: replace", "rule[0]: update"].map((it) => `terraform_data.${it}`));
  assert.equal(await page.locator(".arrow[marker-end]").count(), drawn.length - 1);
  await page.getByRole("button", { name: "8 more follow" }).click();
  assert.equal(await page.textContent("#count"), "22 of 38");
});

test("the graph keeps a direct dependency that is also indirect", async () => {
  const folder = folderWith(`resource "terraform_data" "a" {}
    resource "terraform_data" "b" { input = terraform_data.a.id }
    resource "terraform_data" "c" { input = [terraform_data.a.id, terraform_data.b.id] }`);
  const page = await open(folder, "graph", "-format=html");
  await page.locator(".row", { hasText: "terraform_data.c" }).click();
  assert.ok((await boxes(page)).includes("terraform_data.a: resource"));
});

test("a link, a reload and Back keep the selection and the filters", async () => {
  const folder = example("network");
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=range=10.1.0.0/16");
  await page.getByRole("button", { name: "4 replace" }).click();
  await page.locator(".row", { hasText: "west" }).click();
  await page.reload();
  assert.equal(await page.textContent("#count"), "4 of 6");
  assert.match(await page.innerText("h2"), /west/);
  await page.locator(".picture [role=button]", { hasText: "network" }).click();
  assert.match(await page.innerText("h2"), /network/);
  await page.goBack();
  await page.locator("h2", { hasText: "west" }).waitFor();
  await page.goto(`${page.url().split("#")[0]}#module=nowhere&tags=none&follows=nothing&item=%`);
  await page.getByText("6 of 6").waitFor();
});

test("search covers the reasons, and the module filter has parents", async () => {
  const folder = folderWith(`variable "flavour" { default = 1 }
    resource "terraform_data" "other" {}
    module "outer" {
      count  = 2
      source = "./outer"
      v      = var.flavour
    }`);
  mkdirSync(join(folder, "outer/inner"), { recursive: true });
  writeFileSync(join(folder, "outer/main.tf"), 'variable "v" {}\nmodule "inner" {\nsource = "./inner"\nv = var.v\n}');
  writeFileSync(join(folder, "outer/inner/main.tf"), 'variable "v" {}\nresource "terraform_data" "a" { input = var.v }');
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=flavour=2", "-replace=terraform_data.other");
  for (const [module, count] of [["module.outer", 2], ["module.outer[1]", 1], ["root module", 1], ["", 3]]) {
    await page.selectOption("#module", String(module));
    assert.equal(await page.textContent("#count"), `${count} of 3`);
  }
  await page.fill("#search", "var.flavour");
  assert.equal(await page.textContent("#count"), "2 of 3");
  const lead = await page.evaluate("getComputedStyle(document.querySelector('.origins li'), '::before').content");
  assert.match(lead, /may come from/);
});

test("only a diff's own symbols are coloured, and on a phone each value is beside its name", async () => {
  const folder = folderWith(`variable "v" { default = 1 }
    resource "terraform_data" "a" {
      input            = "list:\\n- kept\\n- \${var.v}\\n"
      triggers_replace = { a = var.v, ${"long_".repeat(6)}name = var.v }
    }`);
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=v=2");
  const input = page.locator("pre div");
  assert.equal(await input.filter({ hasText: /^ +- kept/ }).first().getAttribute("data-verb"), null);
  assert.equal(await input.filter({ hasText: /^ +- - 1/ }).first().getAttribute("data-verb"), "destroy");
  assert.match(tempeh(folder, "show", "-format=markdown", "plan"), /^ +- kept$/m);
  await page.setViewportSize({ width: 360, height: 700 });
  assert.ok(await page.evaluate("document.querySelector('pre').scrollWidth <= 360"));
  assert.match(await input.filter({ hasText: /~ a +=/ }).innerText(), /~ a = 1/);
});

test("a set is one page, whose chains and picture cross roots, and no format holds a secret", async () => {
  const folder = example("repository");
  writeFileSync(join(folder, "network/secret.tf"), `variable "password" { sensitive = true }
    output "password" {
      value     = var.password
      sensitive = true
    }`);
  writeFileSync(join(folder, "database/secret.tf"), `resource "terraform_data" "user" {
      input = "is \${data.terraform_remote_state.network.outputs.password}"
    }`);
  tempeh(folder, "all", "apply", "-auto-approve", "-var=password=hunter2");
  tempeh(folder, "all", "plan", "-out=plans", "-var=password=hunter3", "-var=range=10.1.0.0/16");
  for (const format of ["summary", "markdown", "html"]) {
    const text = tempeh(folder, "all", "show", `-format=${format}`, "plans");
    assert.match(text, /terraform_data\.user/);
    assert.doesNotMatch(text, /hunter/);
  }
  const page = await open(folder, "all", "show", "-format=html", "plans");
  assert.ok((await boxes(page)).includes("app: module.web.terraform_data.server: update"));
  await page.selectOption("#module", "app");
  assert.match(await page.innerText("#detail"), /var\.range, which is set by -var network\/main\.tf/);
});
