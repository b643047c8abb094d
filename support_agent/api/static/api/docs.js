const domNode = document.getElementById("api");
// With a validator, Swagger UI would send this server's address to a third party.
SwaggerUIBundle({ domNode, url: domNode.dataset.specification, validatorUrl: null });
