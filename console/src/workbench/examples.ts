// What the editors hold on a first visit.

export const QUERY = `PREFIX : <urn:demo:>

SELECT ?room ?celsius
FROM :house
WHERE { ?room :celsius ?celsius }
ORDER BY ?room`;

export const UPDATE = `PREFIX : <urn:demo:>

# Each room gets a little warmer or colder.
WITH :house
DELETE { ?room :celsius ?old }
INSERT { ?room :celsius ?new }
WHERE {
  VALUES (?room ?usual) {
    (:attic 26) (:cellar 14) (:kitchen 22) (:office 18)
  }
  OPTIONAL { ?room :celsius ?old }
  BIND (?usual + FLOOR(RAND() * 30) / 10 AS ?new)
}`;
