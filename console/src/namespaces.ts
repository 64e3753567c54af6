// Prefixes that need no declaration to be shown. A query's own take their place.

export const USUAL_PREFIXES: Record<string, string> = {
  brick: "https://brickschema.org/schema/Brick#",
  dcat: "http://www.w3.org/ns/dcat#",
  dcterms: "http://purl.org/dc/terms/",
  foaf: "http://xmlns.com/foaf/0.1/",
  geo: "http://www.opengis.net/ont/geosparql#",
  owl: "http://www.w3.org/2002/07/owl#",
  prov: "http://www.w3.org/ns/prov#",
  qudt: "http://qudt.org/schema/qudt/",
  rdf: "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
  rdfs: "http://www.w3.org/2000/01/rdf-schema#",
  saref: "https://saref.etsi.org/core/",
  schema: "https://schema.org/",
  sh: "http://www.w3.org/ns/shacl#",
  skos: "http://www.w3.org/2004/02/skos/core#",
  sosa: "http://www.w3.org/ns/sosa/",
  ssn: "http://www.w3.org/ns/ssn/",
  unit: "http://qudt.org/vocab/unit/",
  xsd: "http://www.w3.org/2001/XMLSchema#",
};

/** An IRI's namespace and its local name, which is never empty. */
export function split(iri: string): [string, string] {
  const stem = iri.slice(0, -1);
  const at = Math.max(stem.lastIndexOf("#"), stem.lastIndexOf("/"), stem.lastIndexOf(":")) + 1;
  return [iri.slice(0, at), iri.slice(at)];
}
