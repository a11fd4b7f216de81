// The review page as a reader uses it. TEMPEH names the binary, and CHROMIUM the browser if it is not on the path.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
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

/** @type {(folder: string, ...flags: string[]) => Promise<import("playwright-core").Page>} */
async function review(folder, ...flags) {
  tempeh(folder, "plan", "-out=plan", ...flags);
  const page = await browser.newPage({ offline: true });
  page.on("pageerror", assert.ifError);
  await page.setContent(tempeh(folder, "show", "-format=html", "plan"));
  return page;
}

/** @param {string} configuration */
function folderWith(configuration) {
  const folder = mkdtempSync(join(scratch, "case-"));
  writeFileSync(join(folder, "main.tf"), configuration);
  return folder;
}

test("filters, search and keys lead to a change's reasons", async () => {
  const folder = join(scratch, "network");
  const example = fileURLToPath(new URL("../../examples/network", import.meta.url));
  cpSync(example, folder, { recursive: true, filter: (path) => !path.includes(".tfstate") });
  tempeh(folder, "apply", "-auto-approve");
  const page = await review(folder, "-var=range=10.1.0.0/16");
  assert.equal(await page.textContent("#count"), "6 of 6");
  await page.getByRole("button", { name: "4 replace" }).click();
  assert.equal(await page.textContent("#count"), "4 of 6");
  await page.selectOption("#module", "module.app");
  assert.equal(await page.textContent("#count"), "1 of 6");
  assert.match(await page.innerText("#detail"), /it uses var\.range, which is set by -var/);
  await page.locator(".picture [role=button]", { hasText: "server" }).click();
  assert.match(await page.innerText("h2"), /server\[0\]/);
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

test("nothing but a diff or a picture is wider than a phone, in either theme", async () => {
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
