// Sources to begin from. The other kinds' examples read what the first of these writes.

import type { Example } from "../kind";

const LATEST = {
  update: "PREFIX : <urn:plant:>\nDELETE WHERE { ?device :temp ?old } ;\nINSERT DATA { ?device :temp ?temp }",
  fields: { device: { iri: "urn:plant:device:{dev}" }, temp: { datatype: "xsd:decimal" } },
};

const PURGE = `PREFIX : <urn:plant:>
DELETE { ?reading ?p ?o }
WHERE { ?reading :at ?at FILTER(?at < NOW() - "P30D"^^xsd:dayTimeDuration) ?reading ?p ?o }`;

export const SOURCE_EXAMPLES: Example[] = [
  {
    id: "records",
    title: "CSV or JSON records",
    description: "Turns each record that is posted, or dropped on the Data screen, into triples.",
    members: LATEST,
  },
  {
    id: "mqtt",
    title: "MQTT topic",
    description: "Commits each message of a topic.",
    members: {
      ...LATEST,
      fields: { ...LATEST.fields, device: { iri: "urn:plant:device:{topic[1]}" } },
      mqtt: { url: "mqtt://mq.example:1883", topic: "site/+/up" },
    },
  },
  {
    id: "fetch",
    title: "Document on a schedule",
    description: "Fetches JSON or CSV from a URL. Without an update, it fetches RDF.",
    members: { ...LATEST, url: "https://data.example/readings.json", schedule: "PT5M" },
  },
  {
    id: "crawl",
    title: "Crawl",
    description: "Harvests the RDFa, Microdata and JSON-LD of a web site, with a graph for each page.",
    members: { crawl: { start: ["https://council.example/decisions/"], maxPages: 1000 }, schedule: "0 3 * * *" },
  },
  {
    id: "purge",
    title: "Update on a schedule",
    description: "Runs an update, such as a purge of old readings or a roll-up.",
    members: { update: PURGE, schedule: "PT10M" },
  },
];
