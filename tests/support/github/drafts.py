"""The GraphQL API, as far as turning a pull request into a draft and back. Queries run against GitHub's own schema."""

from functools import partial

from tests.support import octokit


def execute(github, token, request):
    from graphql import graphql_sync

    def flip(draft, _info, input):
        token.require("pull_requests:write")
        pulls = (pull for repository in github.repositories.values() for pull in repository.pulls)
        pull = next(pull for pull in pulls if pull.node_id == input["pullRequestId"])
        if draft and not pull.repository.allows_drafts:
            raise ValueError("Draft pull requests are not supported in this repository.")
        pull.draft = draft
        return {"pullRequest": {"id": pull.node_id, "isDraft": draft}}

    root = {"convertPullRequestToDraft": partial(flip, True), "markPullRequestReadyForReview": partial(flip, False)}
    result = graphql_sync(octokit.graphql_schema(), request["query"], root, variable_values=request.get("variables"))
    github.violations += [f"graphql: {error.message}" for error in result.errors or [] if not error.path]
    return result.formatted
